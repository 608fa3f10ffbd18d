_target_: ubss.separate
label: Auto, blind
given: [convolutive]
method: auto

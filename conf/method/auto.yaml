_target_: ubss.${sweep.task}
label: Auto
given: [mixing, convolutive]
method: auto

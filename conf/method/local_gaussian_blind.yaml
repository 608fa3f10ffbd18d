_target_: ubss.separate
label: Local Gaussian, blind
given: []
method: local_gaussian

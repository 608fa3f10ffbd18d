_target_: ubss.separate
label: Local Gaussian
given: [mixing]
method: local_gaussian

_target_: ubss.separate
label: Local Gaussian, refined
given: [mixing]
method: local_gaussian
refine: true

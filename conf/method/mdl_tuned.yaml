# A reading tuned to the paper's two matrices. It does not carry over to others.
_target_: ubss.identify
label: MDL, tuned reading
method: mdl
given: [noise_var]
reading: tuned

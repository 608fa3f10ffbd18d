_target_: ubss.identify
label: MDL, literal
method: mdl
given: [noise_var]

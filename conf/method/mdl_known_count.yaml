_target_: ubss.identify
label: Luengo et al., count given
method: mdl
given: [noise_var, lengths]

_target_: ubss.separate
label: Pseudo-inverse
method: pseudo_inverse

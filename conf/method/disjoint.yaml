_target_: ubss.separate
label: Disjoint
method: disjoint
stft: null

_target_: ubss.separate
label: MLN
method: mln
stft: null

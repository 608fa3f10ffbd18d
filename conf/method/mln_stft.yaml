_target_: ubss.separate
label: MLN, STFT
method: mln
stft: 1024

_target_: ubss.separate
label: Nondisjoint
method: nondisjoint
stft: ${frame}

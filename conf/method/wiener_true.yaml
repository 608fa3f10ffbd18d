_target_: ubss.recovery.wiener_oracle.wiener_oracle
label: Wiener, true spectrograms
truth: [sources, mixing]

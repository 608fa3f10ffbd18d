_target_: ubss.recovery.wiener_oracle.wiener_oracle
label: Ideal Wiener
truth: [sources, mixing]

_target_: ubss.identify
label: Single-source
method: single_source

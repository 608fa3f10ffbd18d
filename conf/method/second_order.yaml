_target_: ubss.identify
label: Second-order
method: second_order

"""The runs behind each figure of `ubss reproduce`, as overrides of `ubss run`."""

_BASELINES = "ar_kalman,mln,disjoint,nondisjoint,mln_stft,pseudo_inverse"
_SYNTHETIC = f"smoother_true,{_BASELINES}"
_SPEECH = f"wiener_true,{_BASELINES}"

FIGURES = {
    "liu": {
        "liu_fig1": ["sweep=waveforms"],
        "liu_fig2": ["sweep=order"],
        "liu_fig3": ["sweep=size"],
        "liu_fig4": ["sweep=snr"],
        "liu_fig5": ["sweep=mixing_error"],
        "liu_fig6": ["sweep=speech_waveforms"],
        "liu_fig7": ["sweep=speech_order"],
        "liu_fig8": ["sweep=speech_snr"],
        "liu_fig9": ["sweep=speech_mixing_error"],
        "liu_unrepaired": [
            "sweep=order",
            "sweep.points=[1,2,3,5,10]",
            "methods=[ar_kalman,ar_kalman_unrepaired]",
        ],
    },
    "luengo": {
        "luengo_fig1": ["sweep=scatter"],
        "luengo_fig2": ["sweep=detection"],
        "luengo_fig3": ["sweep=estimation"],
        "luengo_sparsity": ["sweep=sparsity"],
    },
    "beyond": {
        "beyond_snr": ["sweep=snr", f"methods=[ar_ml,ar_ml_blind,{_SYNTHETIC}]"],
        "beyond_size": ["sweep=size", f"methods=[ar_ml,ar_ml_blind,{_SYNTHETIC}]"],
        "beyond_mixing_error": [
            "sweep=mixing_error",
            f"methods=[ar_ml,ar_ml_refined,{_SYNTHETIC}]",
        ],
        "beyond_speech_snr": [
            "sweep=speech_snr",
            f"methods=[local_gaussian,local_gaussian_blind,{_SPEECH}]",
        ],
        "beyond_speech_size": [
            "sweep=speech_size",
            f"methods=[local_gaussian,local_gaussian_blind,{_SPEECH}]",
        ],
        "beyond_speech_mixing_error": [
            "sweep=speech_mixing_error",
            f"methods=[local_gaussian,local_gaussian_refined,{_SPEECH}]",
        ],
    },
}
QUICK_TRIALS = {"liu": 5, "luengo": 3, "beyond": 2}

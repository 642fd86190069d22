"""What the learners and resamplers are called. It imports nothing, so `--help` can list them."""

DEFAULT, STACK, NONE = "default", "stack", "none"

LEARNER_TITLES = {
    DEFAULT: "tillwatch default",
    "logistic": "Logistic regression",
    "linear": "Linear regression",
    "knn": "k-nearest neighbours",
    "svm": "Support vector machine",
    "naive-bayes": "Gaussian naive Bayes",
    "tree": "Decision tree",
    "forest": "Random forest",
    "ten-trees": "Random forest of ten full trees",
    "boosting": "Gradient boosting",
    STACK: "Stacked generalization",
    "easy-ensemble": "EasyEnsemble",
    "balanced-forest": "Balanced random forest",
    "bayesian-network": "Bayesian network",
    "neural-network": "Neural network (Levenberg-Marquardt)",
}
RESAMPLER_TITLES = {
    NONE: "no resampling",
    "oversample": "random oversampling",
    "smote": "SMOTENC",
    "smote-enn": "SMOTENC + ENN",
    "smote-tomek": "SMOTENC + Tomek links",
    "downsample": "down-sampling",
}

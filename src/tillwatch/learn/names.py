"""What the learners and resamplers are called. It imports nothing, so `--help` can list them."""

DEFAULT, STACK, NONE = "default", "stack", "none"

# In the order that `compare` tries them: the likeliest winners first, a stack after its members.
LEARNER_TITLES = {
    DEFAULT: "tillwatch default",
    "logistic": "Logistic regression",
    "forest": "Random forest",
    "boosting": "Gradient boosting",
    "tree": "Decision tree",
    "naive-bayes": "Gaussian naive Bayes",
    "knn": "k-nearest neighbours",
    "svm": "Support vector machine",
    STACK: "Stacked generalization",
    "balanced-forest": "Balanced random forest",
    "bayesian-network": "Bayesian network",
    "neural-network": "Neural network (Levenberg-Marquardt)",
    "easy-ensemble": "EasyEnsemble",
    "ten-trees": "Random forest of ten full trees",
    "linear": "Linear regression",
}
RESAMPLER_TITLES = {
    NONE: "no resampling",
    "downsample": "down-sampling",
    "oversample": "random oversampling",
    "smote": "SMOTENC",
    "smote-enn": "SMOTENC + ENN",
    "smote-tomek": "SMOTENC + Tomek links",
}

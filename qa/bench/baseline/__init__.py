"""The same job as kopf's tutorial would do it. It keeps none of ppaflow's promises."""

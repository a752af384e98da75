"""The performance step: keep the outcomes, then measure each cohort when it is due."""

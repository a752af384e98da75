"""Turn the checks' findings into alerts and incidents. `stages` lists the steps in order."""

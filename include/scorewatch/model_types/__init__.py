"""One folder for each kind of model, with the parts that `config/model_types.py` names."""

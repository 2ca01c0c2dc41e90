"""How the columns of X depend on one another. Nothing here sees y or the model."""

"""How the columns of X depend on one another: clusters, partners and support."""

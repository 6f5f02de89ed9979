"""A notebook's parameters, papermill, sweeps, the site and the command line."""

"""First contact with a site: writing its repository and checking its hosts."""

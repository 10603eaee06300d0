"""`acl falsify`'s search beside uniform sampling and psy-taliro."""

"""Makes one request from flags, variables, and a suite or an earlier result."""

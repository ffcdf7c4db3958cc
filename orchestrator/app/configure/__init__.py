"""What the user asked for: flags, variables, a suite or an earlier result, made into one request."""

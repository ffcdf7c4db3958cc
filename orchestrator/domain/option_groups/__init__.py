"""The options that belong to no single task, in small groups. `Options` joins them."""

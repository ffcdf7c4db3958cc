"""What a result's charts show, and drawing them. Only `drawing` and `canvas` load matplotlib."""

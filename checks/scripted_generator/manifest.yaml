name: scripted
title: Scripted generator
version: "1.0"
distributions: [numpy]
reads: [hub]
paths:
  stock: {about: "GPT-2 in NumPy, with a scripted clock", tasks: [generation], settings: {ms: 20}}
  slow: {about: "The same, with a slower clock", tasks: [generation], settings: {ms: 25}}

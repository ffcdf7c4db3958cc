"""`--model FILE.pt`: a module that torch.jit.save wrote."""

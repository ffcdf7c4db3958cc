"""`--model FILE.pt2`: a program that torch.export saved."""

"""3D U-Net, which segments brain tumours in MRI volumes."""

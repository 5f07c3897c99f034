"""What telos keeps on the disk: keys, runs in progress, answers and bundles."""

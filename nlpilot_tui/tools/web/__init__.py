"""What the web tools are made of. These modules are slow to import, so the tools load them on first use."""

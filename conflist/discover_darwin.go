package conflist

// No runtime runs on macOS, so only one whose config the caller names is found,
// and it is taken to be a Linux node's.

const needsLoopback = true

func containerdDefaults() (confDir, binDir string) { return "/etc/cni/net.d", "/opt/cni/bin" }

func usualInstallations() []installation  { return nil }
func usualPrograms(installation) []string { return nil }
func runningRuntimes() []installation     { return nil }

package object

// IsSystemNamespace reports whether the API server makes a namespace itself.
func IsSystemNamespace(name string) bool {
	return name == "default" || name == "kube-system" || name == "kube-public" || name == "kube-node-lease"
}

// APIServerService names the Service that holds the API server's address.
func APIServerService() ID { return Service.ID("default", "kubernetes") }

package admin

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	tokenPrefix = "bootstrap-token-"
	// tokenLife is how long a token stays valid if the rollout is killed before revoking it.
	tokenLife = 30 * time.Minute
	// sharedKeys is the Secret in which kubeadm passes the CA's keys to a new control plane.
	sharedKeys = "kubeadm-certs"
)

// NewToken makes a bootstrap token, in the group that kubeadm's clusters let join.
func (c *Cluster) NewToken(ctx context.Context) (string, error) {
	random := strings.ToLower(rand.Text())
	id, secret := random[:6], random[6:22]
	_, err := c.client.CoreV1().Secrets(metav1.NamespaceSystem).Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: tokenPrefix + id}, Type: corev1.SecretTypeBootstrapToken,
		StringData: map[string]string{
			"token-id": id, "token-secret": secret, "description": "made by bulkhead node rollout", "expiration": time.Now().Add(tokenLife).UTC().Format(time.RFC3339),
			"usage-bootstrap-authentication": "true", "auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
		},
	}, metav1.CreateOptions{})
	return id + "." + secret, err
}

// Revoke deletes a bootstrap token. With keys, it also removes the CA's keys that were shared for a control plane.
func (c *Cluster) Revoke(ctx context.Context, token string, keys bool) error {
	id, _, _ := strings.Cut(token, ".")
	names := []string{tokenPrefix + id}
	if keys {
		names = append(names, sharedKeys)
	}
	for _, name := range names {
		if err := c.client.CoreV1().Secrets(metav1.NamespaceSystem).Delete(ctx, name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

package kubeadm

import (
	"context"
	"crypto/x509"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"
)

// renewWithin is how long before its expiry a certificate is renewed.
const renewWithin = 90 * 24 * time.Hour

// Certificate is one of the control plane's.
type Certificate struct {
	Name    string    `json:"name"`
	Expires time.Time `json:"expires"`
	IsCA    bool      `json:"isCA,omitempty"`
}

// certificateIn returns that of a PEM file or of a kubeconfig, or nil.
func certificateIn(name string) *x509.Certificate {
	data, err := os.ReadFile(name)
	if path.Ext(name) == ".conf" {
		as, failure := clientcmd.BuildConfigFromFlags("", name)
		if failure != nil {
			return nil
		} else if data = as.CertData; as.CertFile != "" {
			data, err = os.ReadFile(as.CertFile)
		}
	}
	all, failure := cert.ParseCertsPEM(data)
	if err != nil || failure != nil {
		return nil
	}
	return all[0]
}

// Certificates returns them in the order in which they expire.
func Certificates() (all []Certificate) {
	names := []string{CAFile, pkiDir + "/front-proxy-ca.crt", pkiDir + "/etcd/ca.crt"}
	for _, p := range credentials {
		names = append(names, p.files[0])
	}
	for _, name := range names {
		if found := certificateIn(name); found != nil {
			all = append(all, Certificate{strings.TrimPrefix(name, configDir+"/"), found.NotAfter, found.IsCA})
		}
	}
	slices.SortStableFunc(all, func(a, b Certificate) int { return a.Expires.Compare(b.Expires) })
	return all
}

func expiringCertificates() (names []string) {
	for _, c := range Certificates() {
		if !c.IsCA && time.Until(c.Expires) < renewWithin {
			names = append(names, c.Name)
		}
	}
	return names
}

func (m *Machine) renew(ctx context.Context) error {
	m.Record.Restart = true
	if err := m.save(); err != nil {
		return err
	} else if err := m.runInit(ctx, "certs renew all", m.ownSettings(ctx)); err != nil {
		return err
	}
	return m.restart(ctx)
}

// coverNames makes the API server's certificate again, if the settings give it other names than before, or the record is unsure.
func (m *Machine) coverNames(ctx context.Context, settings Settings, unsure bool) error {
	const field = "apiServer.certSANs"
	if !unsure && Settings(m.Record.Goal.Cluster).differences(m.Goal.Cluster, field) == nil {
		return nil
	}
	serving := pair("apiserver") // which the server reads again by itself
	if err := removeAll(serving.files...); err != nil {
		return err
	}
	return m.phases(ctx, settings, serving.phase)
}

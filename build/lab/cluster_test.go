//go:build lab

package lab

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"strings"
	"time"
)

const serverIP = "10.77.0.1"

// identity is a certificate and its key, in PEM.
type identity struct {
	cert, key string
	parsed    *x509.Certificate
	signer    *ecdsa.PrivateKey
}

var authority identity

// issue makes the cluster's CA on its first call.
func issue(name, group string) (id identity) {
	id.signer, _ = ecdsa.GenerateKey(elliptic.P256(), rand.Reader) // the curve is known
	id.parsed = &x509.Certificate{
		Subject: pkix.Name{CommonName: name, Organization: []string{group}}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IPAddresses: []net.IP{net.ParseIP(serverIP)}, IsCA: authority.signer == nil, BasicConstraintsValid: true,
	}
	issuer := authority
	if id.parsed.IsCA {
		issuer = id
	}
	cert, err := x509.CreateCertificate(rand.Reader, id.parsed, issuer.parsed, id.signer.Public(), issuer.signer)
	if err != nil {
		log.Panic(err)
	}
	key, _ := x509.MarshalECPrivateKey(id.signer) // likewise
	id.cert, id.key = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})), string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: key}))
	return id
}

func daemon(name string, flags string) {
	output, err := os.Create(inRun(name + ".log"))
	if err == nil {
		cmd := exec.Command(program(name), strings.Fields(strings.ReplaceAll(flags, "$RUN", inRun()))...)
		cmd.Stdout, cmd.Stderr = output, output
		err = cmd.Start()
	}
	if err != nil {
		log.Panic(err)
	}
}

func kubectl(words ...string) (string, error) {
	output, err := exec.Command(program("kubectl"), append([]string{"--kubeconfig", inRun("admin.conf")}, words...)...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("kubectl %s: %w\n%s", words, err, output)
	}
	return strings.TrimSpace(string(output)), err
}

// administer runs kubectl until it succeeds.
func administer(command string) (output string) {
	if err := await(2*time.Minute, func() (err error) { output, err = kubectl(strings.Fields(command)...); return err }); err != nil {
		log.Panic(err)
	}
	return output
}

func startControlPlane() {
	authority = issue("lab", "lab")
	for name, id := range map[string]identity{"ca": authority, "server": issue("server", "lab"), "admin": issue("admin", "system:masters")} {
		write(inRun(name+".crt"), id.cert)
		write(inRun(name+".key"), id.key)
	}
	write(inRun("admin.conf"), `{kind: Config, apiVersion: v1, current-context: a, contexts: [{name: a, context: {cluster: a, user: a}}],
  clusters: [{name: a, cluster: {server: "https://`+serverIP+`:6443", certificate-authority: ca.crt}}],
  users: [{name: a, user: {client-certificate: admin.crt, client-key: admin.key}}]}`+"\n")

	daemon("etcd", "--data-dir /run/etcd")
	daemon("kube-apiserver", `--etcd-servers http://127.0.0.1:2379 --advertise-address `+serverIP+` --service-cluster-ip-range 10.79.0.0/24
		--tls-cert-file $RUN/server.crt --tls-private-key-file $RUN/server.key --client-ca-file $RUN/ca.crt
		--service-account-issuer lab --service-account-key-file $RUN/server.key --service-account-signing-key-file $RUN/server.key
		--kubelet-client-certificate $RUN/admin.crt --kubelet-client-key $RUN/admin.key --kubelet-preferred-address-types InternalIP
		--authorization-mode Node,RBAC --enable-admission-plugins NodeRestriction --enable-bootstrap-token-auth`)
	administer("get --raw /readyz")
	const alone = "--kubeconfig $RUN/admin.conf --leader-elect=false --secure-port 0"
	daemon("kube-scheduler", alone)
	daemon("kube-controller-manager", alone+` --cluster-signing-cert-file $RUN/ca.crt --cluster-signing-key-file $RUN/ca.key --root-ca-file $RUN/ca.crt
		--service-account-private-key-file $RUN/server.key --flex-volume-plugin-dir $RUN/flex`)
	administer("create clusterrolebinding ask --group system:bootstrappers --clusterrole system:node-bootstrapper")
	administer("create clusterrolebinding approve --group system:bootstrappers --clusterrole system:certificates.k8s.io:certificatesigningrequests:nodeclient")
}

// newToken returns a bootstrap token, and a function that ends it.
func newToken() (token string, revoke func()) {
	random := strings.ToLower(rand.Text())
	id, secret := random[:6], random[6:22]
	administer("-n kube-system create secret generic bootstrap-token-" + id + " --type bootstrap.kubernetes.io/token --from-literal usage-bootstrap-authentication=true" +
		" --from-literal token-id=" + id + " --from-literal token-secret=" + secret)
	return id + "." + secret, func() { administer("-n kube-system delete secret bootstrap-token-" + id) }
}

package kubeadm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/yaml"

	"github.com/bulkhead/bulkhead/agent/internal/system"
)

// Settings is a ClusterConfiguration. The cluster's copy is the truth, since an administrator may edit
// it. Only what has changed in the goal is written there.
type Settings map[string]any

// The settings that the agent reads.
const (
	versionField  = "kubernetesVersion"
	EndpointField = "controlPlaneEndpoint"
	etcdTagField  = "etcd.local.imageTag"
	PodsField     = "networking.podSubnet"
	ServicesField = "networking.serviceSubnet"
)

// Where the cluster keeps them.
const (
	// SettingsPath is the API's path of the ConfigMap, which a joining node may read.
	SettingsPath = "/api/v1/namespaces/kube-system/configmaps/" + settingsName
	settingsName = "kubeadm-config"
	settingsKey  = "ClusterConfiguration"

	// NodeCIDRAnnotation is on that ConfigMap while the built-in network is on.
	NodeCIDRAnnotation = "bulkhead.dev/node-cidr"
)

// SettingsIn reads the data of that ConfigMap.
func SettingsIn(data map[string]string) (s Settings, err error) {
	if err = yaml.Unmarshal([]byte(data[settingsKey]), &s); err == nil && s == nil {
		err = fmt.Errorf("the ConfigMap %s has no %s", settingsName, settingsKey)
	}
	return s, err
}

func (s Settings) get(path string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(s, strings.Split(path, ".")...) // what is no object has no fields
	return value
}

// Text returns a setting, or "".
func (s Settings) Text(path string) string {
	text, _ := s.get(path).(string)
	return text
}

// with returns a copy in which a setting is changed, unless the value is empty.
func (s Settings) with(path, value string) Settings {
	if value == "" {
		return s
	}
	patch := table{}
	_ = unstructured.SetNestedField(patch, value, strings.Split(path, ".")...) // it is empty
	return s.changed(nil, patch)
}

// changed returns a copy with the changes that lead from one set of settings to another.
func (s Settings) changed(from, to Settings) (result Settings) {
	encode := func(s Settings) []byte {
		if s == nil {
			return []byte("{}")
		}
		encoded, _ := json.Marshal(s) // it was decoded
		return encoded
	}
	// All three are objects, so none of this fails.
	patch, _ := jsonpatch.CreateMergePatch(encode(from), encode(to))
	merged, _ := jsonpatch.MergePatch(encode(s), patch)
	_ = json.Unmarshal(merged, &result)
	return result
}

// differences returns those of some settings that are not the same in both.
func (s Settings) differences(other Settings, paths ...string) (different []string) {
	for _, path := range paths {
		if !reflect.DeepEqual(s.get(path), other.get(path)) {
			different = append(different, path)
		}
	}
	return different
}

func isSame(a, b table) bool { return len(a)+len(b) == 0 || reflect.DeepEqual(a, b) }

// Admin returns an administrator's access to a server of this machine's cluster. With "", that is the endpoint.
func Admin(server string) (*rest.Config, error) {
	as, err := clientcmd.BuildConfigFromFlags(server, adminFile)
	if err == nil {
		as.Timeout, as.Proxy = 10*time.Second, func(*http.Request) (*url.URL, error) { return nil, nil }
	}
	return as, err
}

func clientOf(server string) (*kubernetes.Clientset, error) {
	as, err := Admin(server)
	if err != nil {
		return nil, err
	}
	return kubernetes.NewForConfig(as)
}

func (m *Machine) client() (*kubernetes.Clientset, error) {
	return clientOf(LocalServer(m.Goal.Address))
}

// readSettings brings the record's copy up to date, from any API server that answers.
func (m *Machine) readSettings(ctx context.Context) (failures error) {
	for _, server := range []string{LocalServer(m.Goal.Address), ""} {
		client, err := clientOf(server)
		if err != nil {
			return err
		}
		stored, err := client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, settingsName, metav1.GetOptions{})
		if err != nil {
			failures = errors.Join(failures, err)
			continue
		}
		settings, err := SettingsIn(stored.Data)
		if err == nil {
			m.Record.Settings = settings
		}
		return err
	}
	return failures
}

func (m *Machine) awaitSettings(ctx context.Context) error {
	return system.Await(ctx, m.Timeout, func() error { return m.readSettings(ctx) })
}

// edit changes YAML in a ConfigMap of kube-system. It waits for the server.
func (m *Machine) edit(ctx context.Context, name, key string, change func(Settings, *metav1.ObjectMeta) Settings) error {
	client, err := m.client()
	if err != nil {
		return err
	}
	maps := client.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	return system.Await(ctx, m.Timeout, func() error {
		return retry.RetryOnConflict(retry.DefaultRetry, func() error {
			stored, err := maps.Get(ctx, name, metav1.GetOptions{})
			var before Settings
			if err == nil {
				err = system.Final.Wrap(yaml.Unmarshal([]byte(stored.Data[key]), &before))
			}
			if err != nil {
				return err
			}
			if after := change(before, &stored.ObjectMeta); !isSame(before, after) {
				encoded, _ := yaml.Marshal(after) // it was decoded
				stored.Data[key] = string(encoded)
			}
			_, err = maps.Update(ctx, stored, metav1.UpdateOptions{})
			return err
		})
	})
}

// upload writes the goal's changes to the cluster. Only kubeadm changes the version there.
func (m *Machine) upload(ctx context.Context) error {
	err := m.edit(ctx, settingsName, settingsKey, func(live Settings, meta *metav1.ObjectMeta) Settings {
		if delete(meta.Annotations, NodeCIDRAnnotation); m.NodeCIDR != "" {
			metav1.SetMetaDataAnnotation(meta, NodeCIDRAnnotation, m.NodeCIDR)
		}
		return live.changed(m.Record.Goal.Cluster, m.Goal.Cluster).with(versionField, live.Text(versionField))
	})
	if err != nil || isSame(m.Record.Goal.Proxy, m.Goal.Proxy) || Settings(m.Goal.Cluster).get("proxy.disabled") == true {
		return err
	}
	return m.configureProxy(ctx)
}

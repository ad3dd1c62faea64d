package report

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"runtime"
)

// Results is the JSON file. A section that was not run is left out.
type Results struct {
	Machine   Machine `json:"machine"`
	CPU       []Row   `json:"cpu,omitzero"`
	SASL      []Row   `json:"sasl,omitzero"`
	Memory    []Row   `json:"memory,omitzero"`
	Scale     []Row   `json:"scale,omitzero"`
	Storm     []Row   `json:"storm,omitzero"`
	Reconnect []Row   `json:"reconnect,omitzero"`
	Dialer    []Row   `json:"dialer,omitzero"`
	RPC       []Row   `json:"rpc,omitzero"`
	Proxy     []Row   `json:"proxy,omitzero"`
}

// Machine is where the results come from.
type Machine struct {
	CPU    string `json:"cpu"`
	Cores  int    `json:"cores"`
	System string `json:"system"`
	Go     string `json:"go"`
	Java   string `json:"java,omitzero"`
}

var cpuModel = regexp.MustCompile(`(?m)^model name\s*: (.+)$`)

// ThisMachine describes this machine. The caller fills in Java, if the run uses it.
func ThisMachine() Machine {
	m := Machine{
		CPU: "unknown CPU", Cores: runtime.NumCPU(), System: runtime.GOOS + "/" + runtime.GOARCH, Go: runtime.Version(),
	}
	info, _ := os.ReadFile("/proc/cpuinfo") // Not every system names its CPU.
	if match := cpuModel.FindSubmatch(info); match != nil {
		m.CPU = string(match[1])
	}
	return m
}

func (m Machine) String() string {
	text := fmt.Sprintf("%s, %d cores, %s, %s", m.CPU, m.Cores, m.System, m.Go)
	if m.Java != "" {
		text += ", " + m.Java
	}
	return text
}

// Load reads the file.
func Load(path string) (results Results, err error) {
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &results)
	}
	return results, err
}

// Save writes the file.
func (r Results) Save(path string) error {
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o644)
}

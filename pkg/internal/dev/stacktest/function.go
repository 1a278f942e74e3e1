package stacktest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/testenv"
)

// Instance is one execution environment of a Lambda function. It handles one event at a time.
type Instance struct {
	stack *Stack
	name  string

	mu              sync.Mutex
	emulator        *exec.Cmd
	addr            string
	script          string
	invocationCount int
}

// GetFunctionBundle returns the asset directory and the environment variables of the function called name, such as "Mcp".
func (s *Stack) GetFunctionBundle(name string) (dir string, env []string) {
	var fn struct {
		Code        struct{ S3Key string }
		Environment struct{ Variables map[string]string }
		MemorySize  int
		Timeout     int
	}
	properties := s.template.Resources[s.findLogicalID("AWS::Lambda::Function", name)].Properties
	s.resolveInto(properties, &fn)
	env = append(s.Proxy.Environ(name), fmt.Sprint("AWS_LAMBDA_FUNCTION_MEMORY_SIZE=", fn.MemorySize), fmt.Sprint("AWS_LAMBDA_FUNCTION_TIMEOUT=", fn.Timeout))
	for variable, value := range fn.Environment.Variables {
		env = append(env, variable+"="+value)
	}
	return filepath.Join(s.template.dir, "asset."+strings.TrimSuffix(fn.Code.S3Key, ".zip")), testenv.Environ(append(env, s.env...)...)
}

func (s *Stack) newInstance(name string) *Instance {
	i := &Instance{stack: s, name: name, script: filepath.Join(s.t.TempDir(), "start")}
	s.t.Cleanup(i.Kill)
	return i
}

func (i *Instance) start() error {
	t := i.stack.t
	i.addr = testenv.ReserveAddr(t)
	runtimeAPI := testenv.ReserveAddr(t)
	// The script writes its process id to a file and then executes the function in its place.
	if err := os.WriteFile(i.script, []byte("echo $$ >\"$0.pid\" && exec ./bootstrap\n"), 0o600); err != nil {
		return err
	}
	i.emulator = exec.Command(testenv.FindTool(t, "aws-lambda-rie"), "--log-level", "error",
		"--runtime-interface-emulator-address", i.addr, "--runtime-api-address", runtimeAPI, "/bin/sh", i.script)
	i.emulator.Dir, i.emulator.Env = i.stack.GetFunctionBundle(i.name)
	i.emulator.Stdout, i.emulator.Stderr = i.stack.log, i.stack.log
	if err := i.emulator.Start(); err != nil {
		return err
	}
	// The emulator opens its two ports in either order, and the function exits if the runtime API's port is closed.
	testenv.WaitForPort(t, i.addr)
	testenv.WaitForPort(t, runtimeAPI)
	return nil
}

// Kill sends SIGKILL to the instance. The next event causes a cold start.
func (i *Instance) Kill() {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.emulator == nil {
		return
	}
	pidText, _ := os.ReadFile(i.script + ".pid")
	_ = os.Remove(i.script + ".pid")
	if pid, err := strconv.Atoi(strings.TrimSpace(string(pidText))); err == nil {
		if process, err := os.FindProcess(pid); err == nil {
			_ = process.Kill()
		}
	}
	_ = i.emulator.Process.Kill()
	_ = i.emulator.Wait()
	i.emulator = nil
}

// InvocationCount returns the number of events that the instance has received.
func (i *Instance) InvocationCount() int {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.invocationCount
}

// Invoke sends event to the function and decodes the response into out, unless out is nil.
func (i *Instance) Invoke(event, out any) error {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.emulator == nil {
		if err := i.start(); err != nil {
			return err
		}
	}
	i.invocationCount++
	body, _ := json.Marshal(event)
	resp, err := http.Post("http://"+i.addr+"/2015-03-31/functions/function/invocations", "application/json", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	var failure struct{ ErrorType string }
	if err != nil || resp.StatusCode != http.StatusOK || json.Unmarshal(reply, &failure) != nil || failure.ErrorType != "" {
		return fmt.Errorf("function %s failed: %s %.500s", i.name, resp.Status, reply)
	}
	if out == nil {
		return nil
	}
	return json.Unmarshal(reply, out)
}

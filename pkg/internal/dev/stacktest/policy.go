package stacktest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/awstest"
)

// Operator is the caller name of a principal that has the stack's operator policy.
const Operator = "Operator"

// stringList decodes an IAM policy value, which is either one string or an array of strings.
type stringList []string

func (s *stringList) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]string)(s))
}

func (s stringList) matches(value string) bool {
	return slices.ContainsFunc(s, func(pattern string) bool {
		return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$").MatchString(value)
	})
}

type statement struct {
	Effect           string
	Action, Resource stringList
	Condition        map[string]map[string]stringList
}

// permission is an action on a resource that a request requires. partitions are the values of dynamodb:LeadingKeys, separated
// by newlines.
type permission struct{ action, resource, partitions string }

// allows reports whether s grants n. It evaluates only conditions on dynamodb:LeadingKeys, and returns false for any other.
func (s statement) allows(n permission) bool {
	partitions := strings.Split(n.partitions, "\n")
	for operator, conditions := range s.Condition {
		patterns := conditions["dynamodb:LeadingKeys"]
		isSatisfied := false
		switch operator {
		case "ForAnyValue:StringLike":
			isSatisfied = slices.ContainsFunc(partitions, patterns.matches)
		case "ForAllValues:StringLike":
			isSatisfied = !slices.ContainsFunc(partitions, func(key string) bool { return !patterns.matches(key) })
		}
		if !isSatisfied || len(conditions) != 1 {
			return false
		}
	}
	return s.Effect == "Allow" && s.Action.matches(n.action) && s.Resource.matches(n.resource)
}

// addCombinedKeys returns each item of a transaction twice: with its own partition key, and with all partition keys of its
// table. AWS does not document which of the two IAM evaluates.
func addCombinedKeys(parts []permission) []permission {
	byTable := map[string][]string{}
	for _, part := range parts {
		byTable[part.resource] = append(byTable[part.resource], part.partitions)
	}
	all := slices.Clone(parts)
	for _, part := range parts {
		keys := slices.Compact(slices.Sorted(slices.Values(byTable[part.resource])))
		all = append(all, permission{part.action, part.resource, strings.Join(keys, "\n")})
	}
	return all
}

func (s *Stack) getPolicyStatements(caller string) []statement {
	ids := append(s.template.findLogicalIDs("AWS::IAM::Policy", caller+"Role"), s.template.findLogicalIDs("AWS::IAM::ManagedPolicy", caller+"Policy")...)
	var all []statement
	for _, id := range ids {
		var document struct{ Statement []statement }
		s.resolveInto(s.template.Resources[id].Properties["PolicyDocument"], &document)
		all = append(all, document.Statement...)
	}
	return all
}

type tableRequest struct {
	TableName string
	Key, Item struct{ PK struct{ S string } }
}

// getRequiredPermissions returns the permissions that AWS requires for call.
func (s *Stack) getRequiredPermissions(call awstest.Call) []permission {
	var body struct {
		tableRequest
		TransactItems              []map[string]tableRequest
		RequestItems               map[string]struct{}
		SecretID, KeyID, StreamArn string
	}
	_ = json.Unmarshal(call.Body, &body)
	onTable := func(operation string, req tableRequest) permission {
		return permission{"dynamodb:" + operation, s.getReference(req.TableName + ".Arn"), cmp.Or(req.Key.PK.S, req.Item.PK.S)}
	}
	path, _, _ := strings.Cut(call.Path, "?")
	path, _ = url.PathUnescape(path)
	switch {
	case call.Service == "sts": // GetCallerIdentity requires no permission
		return nil
	case call.Service == "cloudformation":
		form, _ := url.ParseQuery(string(call.Body))
		return []permission{{action: "cloudformation:" + form.Get("Action"), resource: "stack/" + form.Get("StackName")}}
	case call.Service == "bedrock": // Converse requires the same permission as InvokeModel
		return []permission{{action: "bedrock:InvokeModel", resource: "arn:aws:bedrock:" + awstest.Region + "::foundation-model/" + strings.Split(path, "/")[2]}}
	case call.Service == "s3" && strings.Count(strings.Trim(path, "/"), "/") == 0:
		return []permission{{action: "s3:ListBucket", resource: "arn:aws:s3:::" + strings.Trim(path, "/")}}
	case call.Service == "s3":
		return []permission{{action: map[string]string{"GET": "s3:GetObject", "PUT": "s3:PutObject"}[call.Operation], resource: "arn:aws:s3:::" + path[1:]}}
	case body.TransactItems != nil: // IAM authorizes each item of a transaction separately
		var all []permission
		for _, part := range body.TransactItems {
			for kind, req := range part {
				all = append(all, onTable(kind+"Item", req))
			}
		}
		return addCombinedKeys(all)
	case body.RequestItems != nil:
		var all []permission
		for table := range body.RequestItems {
			all = append(all, onTable(call.Operation, tableRequest{TableName: table}))
		}
		return all
	case body.TableName != "":
		return []permission{onTable(call.Operation, body.tableRequest)}
	}
	return []permission{{action: call.Service + ":" + call.Operation, resource: cmp.Or(body.SecretID, body.KeyID, body.StreamArn)}}
}

func (s *Stack) groupPermissionsByCaller() map[string]map[permission]bool {
	all := map[string]map[permission]bool{}
	for _, call := range s.Proxy.Calls() {
		if all[call.Caller] == nil {
			all[call.Caller] = map[permission]bool{}
		}
		for _, n := range s.getRequiredPermissions(call) {
			all[call.Caller][n] = true
		}
	}
	return all
}

// ListDeniedCalls returns the recorded requests that the caller's synthesized policy does not allow.
func (s *Stack) ListDeniedCalls() []string {
	var denied []string
	for caller, permissions := range s.groupPermissionsByCaller() {
		policy := s.getPolicyStatements(caller)
		for n := range permissions {
			if !slices.ContainsFunc(policy, func(rule statement) bool { return rule.allows(n) }) {
				denied = append(denied, fmt.Sprintf("%s: %s on %s %q", caller, n.action, n.resource, n.partitions))
			}
		}
	}
	return denied
}

// ListUnusedPermissions returns the permissions in the policy of caller that no recorded request required. It omits logging,
// KMS access through other AWS services, and the permissions of ListUnusedIndexPermissions.
func (s *Stack) ListUnusedPermissions(caller string) []string {
	return s.listUnusedPermissions(caller, false)
}

// ListUnusedIndexPermissions is ListUnusedPermissions for the permissions that only persisted indexes require.
func (s *Stack) ListUnusedIndexPermissions(caller string) []string {
	return s.listUnusedPermissions(caller, true)
}

func (s statement) isForPersistedIndexes() bool {
	partitions := s.Condition["ForAllValues:StringLike"]["dynamodb:LeadingKeys"]
	return slices.Contains(partitions, "#kept#*") || slices.Contains(partitions, "#changed#*")
}

func (s *Stack) listUnusedPermissions(caller string, forPersistedIndexes bool) []string {
	var unused []string
	permissions := s.groupPermissionsByCaller()[caller]
	for _, rule := range slices.DeleteFunc(s.getPolicyStatements(caller), func(rule statement) bool { return rule.isForPersistedIndexes() != forPersistedIndexes }) {
		for _, action := range rule.Action {
			for _, resource := range rule.Resource {
				single := statement{rule.Effect, stringList{action}, stringList{resource}, rule.Condition}
				used := strings.HasPrefix(action, "logs:") || rule.Condition["StringEquals"]["kms:ViaService"] != nil
				for n := range permissions {
					used = used || single.allows(n)
				}
				if !used {
					unused = append(unused, action+" on "+resource)
				}
			}
		}
	}
	return unused
}

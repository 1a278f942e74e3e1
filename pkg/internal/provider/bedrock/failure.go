package bedrock

import (
	"errors"
	"strings"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/smithy-go"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/provider/remote"
)

// errorReasons maps phrases in AWS's setup errors to messages that are safe to show. AWS's message can quote the input or name the
// account, and its error codes do not distinguish these cases.
var errorReasons = []struct{ phrase, reason string }{
	{"on-demand throughput", "this region has no on-demand throughput for MODEL; name an inference profile, such as us.MODEL or eu.MODEL"},
	{"marketplace", "MODEL needs an AWS Marketplace subscription; have an administrator invoke it once in this account"},
	{"use case details", "MODEL needs its maker's use case form; submit it in the Bedrock console"},
	{"model identifier is invalid", "this region does not know MODEL; check the id, or name an inference profile"},
	{"end of its life", "MODEL has been retired; name another model"},
	{"not authorized to perform", "IAM does not allow bedrock:InvokeModel on MODEL; check the role's policy and any service control policy"},
	{"have access to the model", "this account has no access to MODEL; enable it in the Bedrock console"},
	{"too many", "the account's quota for MODEL is used up for now; raise it in Service Quotas"},
}

func (m *Model) wrapError(err error) error {
	response, hasResponse := errors.AsType[*awshttp.ResponseError](err)
	if !hasResponse || response.HTTPStatusCode() == 0 {
		return remote.WrapTransportError(provider, err)
	}
	status := response.HTTPStatusCode()
	failure := &remote.Failure{Provider: provider, Cause: remote.Classify(status, nil), Status: status}
	if apiErr, ok := errors.AsType[smithy.APIError](err); ok {
		failure.Verbatim = apiErr.ErrorMessage()
		failure.Reason = apiErr.ErrorCode() + ": " + m.findReason(apiErr.ErrorMessage())
	}
	return failure
}

func (m *Model) findReason(message string) string {
	message = strings.ToLower(message)
	for _, known := range errorReasons {
		if strings.Contains(message, known.phrase) {
			return strings.ReplaceAll(known.reason, "MODEL", m.id)
		}
	}
	return "memanto-mcp doctor shows AWS's own words"
}

package proxy

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/config"
)

// signer signs requests with the user's AWS profile.
type signer struct {
	profile atomic.Pointer[aws.Config]
}

// invalidate makes the next request reload the profile, so that a user who signs in again need not restart the host.
func (s *signer) invalidate() { s.profile.Store(nil) }

func (s *signer) sign(req *http.Request, body []byte) error {
	ctx := req.Context()
	profile := s.profile.Load()
	if profile == nil {
		loaded, err := config.LoadDefaultConfig(ctx)
		if err != nil {
			return err
		}
		profile = &loaded
	}
	credentials, err := profile.Credentials.Retrieve(ctx)
	if err != nil {
		s.invalidate()
		return err
	}
	s.profile.Store(profile)
	// An API Gateway host name contains its region, which may differ from the profile's.
	_, rest, _ := strings.Cut(req.URL.Hostname(), ".execute-api.")
	region, _, _ := strings.Cut(rest, ".")
	if region = cmp.Or(region, profile.Region); region == "" {
		return errors.New("a custom domain requires AWS_REGION set to the stack's region")
	}
	digest := sha256.Sum256(body)
	return v4.NewSigner().SignHTTP(ctx, credentials, req, hex.EncodeToString(digest[:]), "execute-api", region, time.Now())
}

package authenticatortest

import "github.com/klink/klink/internal/testkit/conform"

var (
	named = conform.Rule{Name: "name",
		Advice: "give both halves the same name, of 1 to 20 capitals, digits, hyphens and underscores " +
			"(RFC 4422, section 3.1)"}
	logsIn = conform.Rule{Name: "logs-in",
		Advice: "expect a nil challenge in the client's first Step, and report done once the client needs nothing " +
			"more; have the server return an Identity with the principal"}
	refuses = conform.Rule{Name: "refuses",
		Advice: "have the server's Step return an error for a wrong secret: " +
			"a plain one, a *Refusal, or one with the cause bad-credentials"}
	freshSecret = conform.Rule{Name: "fresh-secret",
		Advice: "ask the source in each Start, and return its error as it is, or set CachesSecret"}
	separateLogins = conform.Rule{Name: "separate-logins",
		Advice: "keep a login's state and buffers in the exchange that Start returns, never in the mechanism"}
	returns = conform.Rule{Name: "context",
		Advice: "pass ctx to whatever may wait, and return an error once it has ended"}
	cleartext = conform.Rule{Name: "cleartext",
		Advice: "if the secret itself crosses the link, begin Start of both halves with " +
			"Link.CheckPrivate and return its error; " +
			"set NeedsTLS if AllowCleartext is not enough"}
	handshakes = conform.Rule{Name: "tls",
		Advice: "give Certificate its key and a chain that is in date and allows client authentication, " +
			"and give Addr a host"}
	bound = conform.Rule{Name: "bound",
		Advice: "have the server check Link.VerifiedCertificate, or a proof that covers Link.ChannelBinding, " +
			"and refuse a link that has neither"}
	badInput = conform.Rule{Name: "bad-input",
		Advice: "check each message, and return an error for one that is wrong; " +
			"set IgnoresChallenges if the server's messages mean nothing"}
	noSecret = conform.Rule{Name: "no-secret",
		Advice: "keep secrets in closures, where fmt cannot see them, " +
			"and quote neither a secret nor a peer's message in an error"}
	renews = conform.Rule{Name: "renews",
		Advice: "a renewal calls Start again on the same link, with Link.SessionExpiry set: " +
			"it must log in as the same principal, and Identity.Expiry must be zero or in the future"}
)

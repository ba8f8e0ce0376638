package backend

// A Recoverer is an embedded Store that can go on after a majority of its voters has lost its data.
type Recoverer interface {
	// AcceptLoss is called for a node that is stopped, with only the Node's ID and Dir set. If the node has its data,
	// AcceptLoss does nothing and returns false. Otherwise the node will vote, once it runs again, for the voter that
	// has most data left. Changes that only the lost majority had are then gone.
	AcceptLoss(n Node) (lost bool, err error)
}

// An Abstainer is a Coordinator whose node may have to stay out of elections, as after a loss of its data.
type Abstainer interface {
	// Abstains says why the node stays out of elections now. It returns "" if the node takes part.
	Abstains() string
}

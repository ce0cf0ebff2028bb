package connection

import "sync"

// PlannedNames are the names that a run gives to objects of one kind. Terraform
// plans an object before the resources that refer to it, so they can tell a
// rename from a different object while the appliance knows the name as neither.
type PlannedNames struct {
	ids        sync.Map
	successors sync.Map
}

// Give records that a name goes to the object with the ID, or to a new object
// if the ID is empty.
func (p *PlannedNames) Give(name, id string) { p.ids.Store(name, id) }

// ID returns what Give recorded for a name.
func (p *PlannedNames) ID(name string) (id string, ok bool) {
	value, _ := p.ids.Load(name)
	id, ok = value.(string)
	return id, ok
}

// AnyNew reports whether Give has been told of a new object.
func (p *PlannedNames) AnyNew() bool {
	for _, id := range p.ids.Range {
		if id == "" {
			return true
		}
	}
	return false
}

// Expect records the name that an existing object's successor would be given.
// Terraform plans the second half of a replacement as a plain create.
func (p *PlannedNames) Expect(id, name string) { p.successors.Store(id, name) }

// Replaced reports whether the successor that Expect was told of has been planned.
func (p *PlannedNames) Replaced(id string) bool {
	name, expected := p.successors.Load(id)
	successor, given := p.ids.Load(name)
	return expected && given && successor == ""
}

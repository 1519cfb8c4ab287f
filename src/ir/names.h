#pragma once

namespace regraft {

class Model;

/// Gives every value a name that is unique in its graph and in the graphs around it, and every
/// named node one that is unique in its graph.
///
/// Inputs, outputs and protected values choose first, then other named ones, outer ones before inner ones. A
/// name changes only if it is taken. A nameless value is named after its producer or first user.
void assign_names(Model& model);

}  // namespace regraft

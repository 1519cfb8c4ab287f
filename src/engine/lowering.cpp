#include "engine/lowering.h"

#include "engine/transaction.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft {

void lower_composites(Model& model, std::span<const Composite> composites) {
  // Each lowering has passed the limit on its constants alone, and their sum has none.
  Folder folder(UINT64_MAX, model.file_size);
  Worklist worklist;
  Editor editor(worklist, folder);
  Builder builder(folder, nullptr);
  // From the outputs up, so that the values which a lowering reads have not been replaced yet.
  for (size_t i = composites.size(); i-- > 0;) {
    const Match& match = composites[i].match;
    Node& root = *match.roots[0]->producer();
    // A later lowering may have had no use for its results.
    if (!root.is_attached()) continue;
    builder.begin(*match.rule, root, match.nodes);
    Transaction transaction(match, composites[i].lowering, builder, folder);
    if (const auto& refusal = transaction.refusal())
      fail("{} cannot lower {}: {}", printable(match.rule->name), describe(root), refusal->reason);
    transaction.commit(editor, worklist);
  }
}

}  // namespace regraft

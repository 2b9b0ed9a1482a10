// A plugin for Label Studio Enterprise: it refuses a sentence that lacks its required word.
{% include "words.js" %}

LSI.on("beforeSaveAnnotation", function (store, annotation) {
  const sentences = CONSTRAINTS.map(function (_, number) {
    const result = annotation.results.find((one) => one.from_name.name === "sentence_1_" + (number + 1));
    return result ? result.value.text.join(" ") : "";
  });
  const found = faults(LSI.task.data.premise_1, sentences, CONSTRAINTS);
  const first = found.findIndex(Boolean);
  if (first >= 0) Htx.showModal("Box " + (first + 1) + ": " + found[first], "error");
  return first < 0;
});

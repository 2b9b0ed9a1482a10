// The same checks as `budgetsweep artifacts validate`.
function wordsIn(text) {
  const plain = text.normalize("NFC").toLowerCase().replace(/\u2019/g, "'");
  return plain.match(/[\p{L}\p{M}\p{N}]+(?:'[\p{L}\p{M}\p{N}]+)*/gu) || [];
}

// What is wrong with each of a premise's sentences, or "".
function faults(premise, sentences, constraints) {
  const plain = sentences.map((sentence) => wordsIn(sentence).join(" "));
  return sentences.map(function (sentence, number) {
    const used = wordsIn(sentence), required = constraints[number];
    if (!used.length) return "Write a sentence.";
    if (required.length && !used.some((word) => required.includes(word))) {
      return (required.length > 1 ? "Use one of these words, exactly as spelt: " : "Use this word, exactly as spelt: ") + required.join(", ");
    }
    if (used.every((word) => required.includes(word))) return "Write a whole sentence around the word.";
    if (plain[number] === wordsIn(premise).join(" ")) return "Write your own sentence, not a copy of the text.";
    return plain.indexOf(plain[number]) < number ? "Write a different sentence for each box." : "";
  });
}

const CONSTRAINTS = {{ task.constraints.values() | list | tojson }};

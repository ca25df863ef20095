// The service's messages, which are written for programmers, in the page's words.

export const UNREACHABLE = "The service cannot be reached.";

const REWORDINGS = [
  [/Input should be greater than or equal to (\S+)/, "use $1 or more"],
  [/Input should be less than or equal to (\S+)/, "use $1 or less"],
  [/Input should be greater than (\S+)/, "use more than $1"],
  [/Input should be less than (\S+)/, "use less than $1"],
  [/Input should be a multiple of (\S+)/, "use a multiple of $1"],
  [/Input should be a valid integer[^;]*/, "enter a whole number"],
  [/Input should be a (valid|finite) number[^;]*/, "enter a number, such as 2 or 0.5"],
  [/Input should be/, "use"],
  [/Unable to parse input string as an integer[^;]*/, "enter a smaller number"],
  [/\w+ should have at (most|least) (\d+) item(s?) after validation, not \d+/, "give at $1 $2 value$3"],
  [/String should have at (most|least) (\d+)/, "use at $1 $2"],
  [/String should match pattern [^;]*/, "leave out tabs and other special characters"],
  [/Field required/, "a value is missing"],
  [/^(enhance|inspect|train|experiment)(\.|: )/, ""],
  [/there is no (\w+) '\w+'/, "this $1 has been deleted, or is another owner's"],
  [/\b(file|corpus|model|job) [0-9a-f]{32}\b/g, "the $1"],
  [/names [0-9a-f]{32}, which/, "needs a file, corpus or model that"],
];

/** A sentence. One that begins with the name of a file or a setting keeps its case. */
export function plain(message) {
  const text = REWORDINGS.reduce((said, rewording) => said.replace(...rewording), message);
  return text.replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase()).replace(/[^.!?]$/, "$&.");
}

/** Each problem of a refused request, as {path, text}. The path names what is wrong, from the outside in. */
export function problemsIn(detail) {
  return detail.split(/; (?=[\w.]+: )/).map((whole) => {
    const [, path = "", text] = whole.match(/^(?:([\w.]+): )?(.*)/s);
    return { path: path.split("."), text, whole };
  });
}

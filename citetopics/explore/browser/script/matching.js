
// Which documents and topics a query finds, with the best match first.

const LETTERS = { ø: "o", ł: "l", đ: "d", ı: "i", ß: "ss", æ: "ae", œ: "oe" };
const UNSPACED = /[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Thai}]/gu;
const YEAR = /\b(1[5-9]\d\d|20\d\d)[a-z]?\b/;
/** Between the authors of a citation. The paper's own record need not have these words. */
const JOINING = new Set([" and", " und", " et", " y", " e"]);

/** Words without case, accents or apostrophes, and with a space before and after each. */
function folded(text) {
  if (/^[\0-\x7f]*$/.test(text)) return ` ${text.toLowerCase().replace(/['`]/g, "").replace(/[^a-z0-9]+/g, " ").trim()} `;
  const plain = text.replace(/['’‘ʼ`´]/g, "").normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase()
    .replace(/[øłđıßæœ]/g, (letter) => LETTERS[letter]).replace(UNSPACED, " $& ");
  return ` ${plain.replace(/[^\p{L}\p{M}\p{N}]+/gu, " ").trim()} `;
}

function decoded(text) {
  try { return decodeURIComponent(text); } catch { return text; } // A stray % means itself.
}

/** A term in quotes must match whole words in that order. Any other may be the start of a word. */
function termsOf(query) {
  return query.split(/["“”„«»]/)
    .flatMap((part, n) => (n % 2 ? [folded(part)] : folded(part).trim().split(" ").map((word) => ` ${word}`)))
    .filter((term) => term.trim());
}

/** Without what a citation adds to its authors and year, as in "Smith et al.'s (2018a, p. 7)". */
function asCitation(typed) {
  const bare = typed.replace(/\bet\.?\s*al\b\.?(?:['’]s)?|\b(?:and|&) (?:others|colleagues)\b/gi, " ");
  return YEAR.test(bare) ? bare.replace(YEAR, "$1").replace(/['’]s\b|\bpp?\.\s*[\d–-]+/g, " ") : bare;
}

/** The documents whose DOI is somewhere in an address or a pasted reference, or null if it has no DOI. */
function byDoi(typed) {
  const text = decoded(typed.trim()).toLowerCase();
  const [hasDoi, isAddress] = [/10\.\d{4,9}\/\S/.test(text), /^(?:https?:\/\/|www\.)\S+$/.test(text)];
  if (!hasDoi && !isAddress) return null;
  function isWithin(part) {
    const at = text.indexOf(part);
    return at >= 0 && /^(?:v\d+)?(?:$|[\s/?#&_)\]>"]|[.,;](?![0-9]))/.test(text.slice(at + part.length));
  }
  // Some publishers' addresses have only what follows the DOI's slash.
  const sought = (doi) => (hasDoi ? doi : doi.slice(doi.indexOf("/")));
  const lengths = everyDocument.map((d) => {
    const part = sought((docs.dois?.[d] ?? "").toLowerCase());
    return part.length > 7 && isWithin(part) ? part.length : 0;
  });
  const longest = lengths.reduce((a, b) => Math.max(a, b), 1); // A chapter's DOI starts with its book's.
  const found = everyDocument.filter((d) => lengths[d] === longest);
  return found.length ? found : null;
}

/** "Smith, JA", "Smith J.A." or "John A. Smith", as a surname and initials. */
function abbreviated(author) {
  const parts = /^(.+?),\s*(.+)$/.exec(author) ?? /^(.+?)\s+((?:\p{Lu}[-. ]*){1,4})$/u.exec(author);
  const [surname, given] = parts ? parts.slice(1) : [author.split(" ").at(-1), author.split(" ").slice(0, -1).join(" ")];
  const areInitials = /^(?:\p{Lu}[-. ]*){1,4}$/u.test(given);
  const words = folded(given).trim().split(" ");
  return { surname: folded(surname), areInitials, initials: areInitials ? words.join("") : words.map((word) => word[0]).join("") };
}

/** Databases keep only initials, so beside its surname a first name matches by its first letter. */
function isFirstName(term, d, query) {
  return authorsOf(d).map(abbreviated).some(({ surname, initials, areInitials }) =>
    query.includes(surname) && (areInitials || term.length === 2) && initials.includes(term[1]));
}

let searchable;

function searchableParts(d) {
  const names = [docs.ids[d], docs.dois?.[d] ?? ""];
  const details = [docs.sources?.[d] ?? "", ...docs.fields.map(([, values]) => values[d])];
  return {
    title: folded(documentName(d)),
    names: names.map(folded),
    authors: authorsOf(d).map(folded).join("|"),
    first: folded((isOutside(d) ? documentName(d).split(",")[0] : authorsOf(d)[0]) ?? ""),
    year: ` ${docs.years?.[d] ?? ""} `,
    rest: [...names, ...details, docs.texts?.[d] ?? "", docs.otherWords?.[d] ?? ""].filter(Boolean).map(folded).join("|"),
  };
}

function score(d, terms, query) {
  const { title, authors, first, year, rest } = searchable[d];
  let [total, unmatched] = [0, []];
  for (const term of terms) {
    const word = `${term.trimEnd()} `;
    const found = [[title, word, 10], [authors, word, 10], [year, word, 10], [title, term, 6], [authors, term, 4], [rest, word, 3], [rest, term, 1]]
      .find(([text, part]) => text.includes(part));
    if (found) total += found[2];
    else unmatched.push(term);
  }
  const isCited = terms.some((term) => `${term} ` === year) && terms.some((term) => term.length > 2 && first.includes(`${term} `));
  const isAuthor = () => terms.some((term) => authors.includes(`${term} `)) && unmatched.every((term) => isFirstName(term, d, query));
  // Of an outside work's authors only the first is known, so another surname cannot rule it out.
  const isCoauthor = isCited && isOutside(d) && unmatched.length === 1;
  if (unmatched.length && !isCoauthor && !isAuthor()) return 0;
  total += 5 * unmatched.length + 30 * authors.includes(query) + 50 * title.includes(query) + 100 * isCited;
  return total + 500 * (title === query);
}

function matchingDocuments(typed) {
  const named = placeOf.has(typed.trim()) ? null : byDoi(typed);
  if (named) return named;
  const terms = termsOf(asCitation(typed));
  if (!terms.length) return everyDocument.filter((d) => `${documentName(d)} ${docs.ids[d]}`.includes(typed.trim()));
  searchable ??= everyDocument.map(searchableParts);
  const needed = terms.filter((term, n) => !JOINING.has(term) || n === 0 || n === terms.length - 1);
  const query = folded(typed);
  const scores = everyDocument.map((d) => (searchable[d].names.includes(query) ? 1000 : score(d, needed, query)));
  return mostCitedFirst(everyDocument.filter((d) => scores[d] > 0)).sort((a, b) => scores[b] - scores[a]);
}

function matchingTopics(typed) {
  const terms = termsOf(typed);
  const wordsOf = (k) => [...fit.topics[k].distinctive, ...fit.topics[k].likely].map(([word]) => word);
  const texts = everyTopic.map((k) => [topicName(k), ...wordsOf(k)].map(folded).join("|"));
  const earliness = (k) => texts[k].indexOf(terms[0]);
  return everyTopic.filter((k) => terms.length && terms.every((term) => texts[k].includes(term)))
    .sort((a, b) => earliness(a) - earliness(b));
}

import { call } from "./api.js";

/** A schema with its references followed, and with null taken out of its unions: an empty field is just not sent. */
function resolved(schema, components) {
  const within = (part) => resolved(part, components);
  const { $ref, anyOf, ...own } = schema;
  if ($ref) return { ...within(components[$ref.split("/").at(-1)]), ...own };
  if (anyOf) {
    const forms = anyOf.filter((form) => form.type !== "null").map(within);
    return forms.length === 1 ? { ...forms[0], ...own } : { ...own, anyOf: forms };
  }
  if (own.items) own.items = within(own.items);
  if (own.properties) {
    own.properties = Object.fromEntries(Object.entries(own.properties).map(([name, part]) => [name, within(part)]));
  }
  return own;
}

/** Each procedure by name, with its summary, its example, and the schemas of its request and its answer. */
export async function loadProcedures() {
  const [listing, { paths, components }] = await Promise.all([call("v1/procedures"), call("openapi.json")]);
  const schemaOf = ({ content }) => resolved(content["application/json"].schema, components.schemas);
  return new Map(
    listing.map((procedure) => {
      const { requestBody, responses } = paths[procedure.path].post;
      const schemas = { request: schemaOf(requestBody), answer: schemaOf(responses[200]) };
      return [procedure.name, { ...procedure, path: procedure.path.slice(1), ...schemas }];
    }),
  );
}
